// A third reliable-send strategy, and its conformance test. Run it with: node examples/receipts.js
//
// As with the ring, a send resolves as soon as it has left. As with ack, nothing is ever lost: the source
// keeps each packet until a receipt covers it. Receipts go by a timer, so a busy stream costs ten a second.
import { checkStrategy } from 'radixrun/sim';

const RECEIPT_DELAY_MS = 100;

/** @type {import('radixrun').Strategy} */
const receipts = {
  name: 'receipts',
  lossless: true,
  create(port) {
    let kept = [];
    const arrivedFrom = new Map();
    const owed = new Set();

    function sendReceipts() {
      for (const from of owed) port.signal(from, arrivedFrom.get(from));
      owed.clear();
    }

    function owe(from) {
      if (!arrivedFrom.has(from)) return;
      if (owed.size === 0) port.after(RECEIPT_DELAY_MS, sendReceipts);
      owed.add(from);
    }

    return {
      sent(packet) {
        kept.push(packet);
        port.settle(packet.to, packet.number);
      },
      replay: (to, number) => kept.filter((packet) => packet.to === to && packet.number >= number),
      arrived(from, number) {
        arrivedFrom.set(from, number);
        owe(from);
      },
      // The last receipt may have been lost on the old path.
      repaired: owe,
      signalled(from, number) {
        kept = kept.filter((packet) => packet.to !== from || packet.number > number);
      },
      forget(rank) {
        kept = kept.filter((packet) => packet.to !== rank);
        arrivedFrom.delete(rank);
        owed.delete(rank);
      },
      retained: () => ({
        messages: kept.reduce((sum, packet) => sum + packet.messages, 0),
        bytes: kept.reduce((sum, packet) => sum + packet.sizeBytes, 0),
      }),
    };
  },
};

await checkStrategy(receipts, { retainsNothing: true, histories: 100 });
console.log('receipts conforms');
