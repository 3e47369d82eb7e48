// One real daemon of a chaos run. It reads its part and then its orders from standard input, and writes what
// it sees to the file named. Each line is written before the daemon acts on it, so SIGKILL loses none that matters.
import { openSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { Daemon } from '../../dist/daemon/index.js';
import { Participant } from '../../dist/sim/history/participant.js';
import { Witness } from '../../dist/sim/history/witness.js';
import { Workload } from '../../dist/sim/history/workload.js';
import { overlayOptionsOf, workloadOptionsOf } from '../../dist/sim/plan/settings.js';
import { machineNow } from './clock.js';

/** Calls and messages go to a file of their own. The first call is the join. */
function recorder(file) {
  const [news, traffic] = [file, `${file}.traffic`].map((path) => openSync(path, 'a'));
  return (sight) => {
    const isTraffic = sight.type === 'message' || sight.id > 0;
    writeSync(isTraffic ? traffic : news, `${JSON.stringify([machineNow(), sight])}\n`);
  };
}

function play({ plan, life, entrance, listen, secret, ceaseless }) {
  const witness = new Witness(life, recorder(process.argv[2]));
  const overlay = overlayOptionsOf(plan);
  const common = { secret, listen, logger: pino({ level: 'info' }, pino.destination({ fd: 2, sync: true })) };
  const strategy = typeof overlay.strategy === 'object' ? overlay.strategy : undefined;
  const { contacts, rank } = entrance;
  return new Participant(
    witness,
    () =>
      life === 0
        ? Daemon.start({ ...overlay, ...common })
        : Daemon.join({ contacts, rank, strategy, ...common }),
    (daemon) => new Workload(daemon, witness, { ...workloadOptionsOf(plan), ceaseless }, sleep),
  );
}

let participant;
createInterface({ input: process.stdin })
  .on('line', (line) => (participant ? participant.obey(line) : (participant = play(JSON.parse(line)))))
  .on('close', () => process.exit());
