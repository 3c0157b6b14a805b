// Passes connections on: `node relay.js FROM TO`, each a loopback port or the path of a Unix socket.
// Two of them, joined by a socket, reach into a network namespace.
import net from 'node:net';

const [from, to] = process.argv
  .slice(2)
  .map((end) => (/^\d+$/.test(end) ? { host: '127.0.0.1', port: Number(end) } : { path: end }));

net
  .createServer({ noDelay: true }, (near) => {
    const far = net.connect({ ...to, noDelay: true });
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  })
  .listen(from);
