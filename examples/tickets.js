// Tests a small protocol of one's own with radixrun/sim. Run it with: node examples/tickets.js
//
// The protocol hands out ticket numbers, and no number may be given twice. The root keeps the counter and
// tells everyone its value, so that an heir can go on from there.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { faultPlans, simulatePlan } from 'radixrun/sim';

/** Has a bug: the root answers first, and can die before the others know. */
function hasty(daemon, to, ticket) {
  return Promise.all([
    daemon.send(to, 'ticket', ticket),
    daemon.sleep(1).then(() => daemon.xcast('used', ticket)),
  ]);
}

/** The cure: an xcast resolves when every living member has it. */
async function careful(daemon, to, ticket) {
  await daemon.xcast('used', ticket);
  await daemon.send(to, 'ticket', ticket);
}

/** What each daemon runs. It resolves to the three tickets that it got. */
async function takeTickets(daemon, handOut) {
  let last = 0;
  daemon.subscribe('used', (ticket) => {
    last = Math.max(last, ticket);
  });
  daemon.subscribe('request', (_, { from }) => handOut(daemon, from, ++last).catch(ignoreDeath));

  const tickets = [];
  const ask = () => tickets.length < 3 && daemon.send(daemon.view.root, 'request', null).catch(ignoreDeath);
  let root = daemon.view.root;
  daemon.on('view', (view) => {
    if (view.root !== root) void ask();
    root = view.root;
  });
  return new Promise((resolve) => {
    daemon.subscribe('ticket', (ticket) => {
      if (tickets.push(ticket) === 3) resolve(tickets);
      void ask();
    });
    void ask();
  });
}

function ignoreDeath(error) {
  if (error.code !== 'PEER_FAILED') throw error;
}

function test(handOut) {
  const plans = faultPlans({ faults: ['kill'], strategy: 'ack', survivors: 'majority' });
  const property = fc.asyncProperty(plans, async (plan) => {
    const { survivors, history } = await simulatePlan(plan, (daemon) => takeTickets(daemon, handOut));
    const tickets = survivors.flatMap(({ value }) => value);
    const twice = tickets.find((ticket, index) => tickets.indexOf(ticket) !== index);
    assert(twice === undefined, `ticket ${twice} was given twice\n${history}`);
  });
  return fc.check(property, { seed: 1, numRuns: 200 });
}

for (const handOut of [hasty, careful]) {
  const { failed, numRuns, numShrinks, errorInstance } = await test(handOut);
  if (!failed) console.log(`${handOut.name}: passed ${numRuns} histories`);
  else
    console.log(
      `${handOut.name}: failed in history ${numRuns}, shrunk ${numShrinks} times: ${errorInstance.message}`,
    );
}
