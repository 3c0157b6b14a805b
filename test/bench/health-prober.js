// A worker that polls /healthz until it gets a message, and then answers with the slowest time in milliseconds.
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';

let slowestMs = 0;
do {
  const startedMs = performance.now();
  await text(
    await new Promise((resolve, reject) =>
      http.get(`http://${workerData}/healthz`, resolve).on('error', reject),
    ),
  );
  slowestMs = Math.max(slowestMs, performance.now() - startedMs);
  await sleep(50);
} while (!receiveMessageOnPort(parentPort));
parentPort.postMessage(slowestMs);
