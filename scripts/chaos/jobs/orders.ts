import type { ClientOrder, ClientSignal } from '../../../sim/jobs/programs/client.ts';

/** What the process of a client, or of a daemon that runs jobs, is told: a line of JSON each. */
export type JobOrderLine =
  | {
      readonly type: 'start';
      readonly order: ClientOrder;
      readonly members: readonly string[];
      readonly secret: string;
      /** Of observations. */
      readonly file: string;
    }
  | { readonly type: 'signal'; readonly signal: ClientSignal }
  | { readonly type: 'poison'; readonly job: number };
