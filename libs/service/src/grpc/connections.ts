import type { Socket } from 'node:net';
import {
  experimental,
  type Server,
  type ServerCredentials,
  ServerInterceptingCall,
  type ServerInterceptingCallInterface,
  type ServerInterceptor,
  status,
} from '@grpc/grpc-js';

/**
 * Node's HTTP/2 fails a connection, with all its calls, once the client has reset 1,000 streams faster than 33 a second.
 * Every cancelled call is a reset, and grpc-js has no setting for the limit.
 */
const MOST_RESETS = 950;
/** Calls and their resets can arrive together, before any is counted. So room is kept for a burst of at least this size. */
const LEAST_BURST = 450;
/** A client may cancel all its calls at once, so it may have fewer open than it may reset. It queues the others. */
export const MAX_CALLS_PER_CONNECTION = 900;
/** Streams last, so they move on to a new connection before they would make other calls queue. */
const MOST_STREAMS = 800;

/** Counts one connection's calls. It calls `onCall` for each, and `onSpent` whenever the connection should be replaced. */
function countCalls(maxAgeMs: number, onCall: () => void, onSpent: () => void): ServerInterceptor {
  const oldAtMs = performance.now() + (maxAgeMs || Infinity);
  let [openCalls, openStreams, burst] = [0, 0, LEAST_BURST];
  /** The calls that have ended since the client first cancelled one. A reset after the reply cannot be seen, so they all count. */
  let resets = 0;
  return ({ responseStream }, call) => {
    let isAnswered = false;
    const count = (calls: 1 | -1): void => {
      openCalls += calls;
      if (responseStream) openStreams += calls;
      burst = Math.max(burst, openCalls);
      if ((resets > 0 && resets + burst >= MOST_RESETS) || openStreams >= MOST_STREAMS) onSpent();
    };
    onCall();
    count(1);
    // A stream would stay on its replica anyway, so a connection that has only streams is left alone.
    if (!responseStream && performance.now() >= oldAtMs) onSpent();
    const onCancel = (): void => {
      if (!isAnswered || resets > 0) resets++;
      count(-1);
    };
    return new ServerInterceptingCall(call, {
      start: (next) => next({ onCancel }),
      sendStatus: (result, next) => {
        isAnswered = !responseStream && result.code !== status.CANCELLED;
        next(result);
      },
    });
  };
}

const keyOf = (peer: { remoteAddress?: string | undefined; remotePort?: number | undefined }): string =>
  `${peer.remoteAddress ?? ''} ${peer.remotePort ?? ''}`;

/** The gRPC connections. Each is asked to connect again, by a graceful GOAWAY, when it is old or near the limit on resets. */
export class Connections {
  private readonly byPeer = new Map<string, Socket>();
  /** The open connections that have carried a call. One that is stuck in its handshake must not delay a shutdown. */
  private readonly used = new Set<Socket>();

  constructor(private readonly maxAgeMs: number) {}

  /** Each connection gets an injector of its own, because that is the unit that grpc-js can close gracefully. */
  accept(socket: Socket, server: Server, credentials: ServerCredentials): void {
    const key = keyOf(socket);
    let isRetired = false;
    const retire = (): void => {
      if (!isRetired) injector.destroy();
      isRetired = true;
    };
    const markUsed = (): void => {
      if (!socket.destroyed) this.used.add(socket);
    };
    const counter = countCalls(this.maxAgeMs, markUsed, retire);
    const injector = server.createConnectionInjector(
      experimental.createServerCredentialsWithInterceptors(credentials, [counter]),
    );
    this.byPeer.set(key, socket);
    socket.once('close', () => {
      if (this.byPeer.get(key) === socket) this.byPeer.delete(key);
      this.used.delete(socket);
      retire();
    });
    injector.injectConnection(socket);
  }

  /**
   * Waits for the running calls, and cuts those that outlast the grace. grpc-js does not wait for a connection that is
   * already closing. A retired one is, and on Node 24 so is every other, because closing a server closes its sessions.
   */
  async drain(graceMs: number): Promise<void> {
    const sockets = [...this.used];
    const timer = setTimeout(() => sockets.forEach((socket) => socket.destroy()), graceMs);
    await Promise.all(sockets.map((socket) => new Promise((resolve) => socket.once('close', resolve))));
    clearTimeout(timer);
  }

  /** Closes a call's connection at once. */
  cut(call: ServerInterceptingCallInterface): void {
    this.byPeer.get(keyOf(call.getConnectionInfo()))?.destroy();
  }
}
