import { assert } from '../../lib/errors.ts';
import type { LaunchAgent } from './agent.ts';
import { AGENTS, type AgentName } from './index.ts';

/** The agent of this name. Without a name, it is the default one for hosts from `source`. */
export function chooseAgent(name: AgentName | undefined, source?: string): LaunchAgent<AgentName> {
  const agent = AGENTS.findLast((each) =>
    name === undefined ? each.isDefaultFor(source) : each.name === name,
  );
  assert(agent !== undefined, 'the options name only listed agents, and one agent is always the default');
  return agent;
}
