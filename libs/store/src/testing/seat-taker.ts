// A process that takes the next free seats, and prints each one when its write has been acknowledged.
import { aSeat, openSeats, seats } from './seats.js';

const [location, name, count] = process.argv.slice(2);
const store = await openSeats(JSON.parse(location));

let started = 0;
async function takeSeats() {
  while (started < Number(count)) {
    const id = `${name}-${started++}`;
    const seat = await store.write((tx) => {
      const next = tx.count(seats);
      tx.put(seats, aSeat(id, { seat: next }));
      return next;
    });
    console.log(JSON.stringify({ id, seat }));
  }
}
await Promise.all(Array.from({ length: 8 }, takeSeats));
await store.close();
