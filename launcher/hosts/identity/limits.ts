/** Past any of these, names are compared by their spelling alone. */
export const IDENTITY_LIMITS = {
  maxLookedUpHosts: 4096,
  /** Names that the name server does not know, each of which takes an ssh process to look up. */
  maxAliases: 64,
  /** How long the name server has for all of a job's names. */
  nameServerMs: 2000,
  /** How long ssh has to say what its configuration makes of them. */
  sshSettingsMs: 5000,
} as const;
