import type { buildConnector } from 'undici';

/** A TLS handshake takes milliseconds of our only thread, so a burst of new connections would stall health checks. */
export const HANDSHAKES_AT_ONCE = 8;

/** Makes connections wait their turn. A failure lets all that wait try at once, so that timeouts do not add up. */
export function withFewHandshakes(connect: buildConnector.connector): buildConnector.connector {
  const waiting: (() => void)[] = [];
  let underWay = 0;
  return (options, callback) => {
    const done: buildConnector.Callback = (...outcome) => {
      underWay--;
      const room = outcome[0] ? waiting.length : HANDSHAKES_AT_ONCE - underWay;
      for (const next of waiting.splice(0, room)) next();
      callback(...outcome);
    };
    const begin = (): void => {
      underWay++;
      try {
        connect(options, done);
      } catch (error) {
        queueMicrotask(() => done(error as Error, null));
      }
    };
    if (underWay < HANDSHAKES_AT_ONCE) begin();
    else waiting.push(begin);
  };
}
