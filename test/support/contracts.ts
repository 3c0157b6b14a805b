import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { type Client, Metadata } from '@grpc/grpc-js';
import { loadFileDescriptorSetFromBuffer } from '@grpc/proto-loader';
import { PROJECT_ROOT } from './find-tool.js';

const DESCRIPTORS = path.join(PROJECT_ROOT, 'libs/contracts/src/generated/descriptors');

async function loadDefinitions() {
  const files = new Set<string>();
  for (const name of fs.readdirSync(DESCRIPTORS))
    for (const file of (await import(path.join(DESCRIPTORS, name))).descriptors) files.add(file);
  const set = new BinaryWriter();
  for (const file of files) set.tag(1, WireType.LengthDelimited).bytes(Buffer.from(file, 'base64'));
  return loadFileDescriptorSetFromBuffer(Buffer.from(set.finish()));
}

/** Every service, message and enum of the contracts, by its full name. */
export const DEFINITIONS = await loadDefinitions();

/** Every method of every contract, so that a new one is walked without being named in a test. */
export const METHODS = Object.entries(DEFINITIONS)
  .filter(([name]) => /^fleetport\..*Service$/.test(name))
  .flatMap(([, service]) => Object.values(service));

/** Gives undefined at the first reply, or else the failure. */
export async function failureOfCall(channel: Client, method, request: object, token?: string) {
  const metadata = new Metadata();
  if (token) metadata.set('authorization', `Bearer ${token}`);
  // On the wire, a unary call is a stream of one reply.
  const call = channel.makeServerStreamRequest(
    method.path,
    method.requestSerialize,
    (bytes) => bytes,
    request,
    metadata,
  );
  call.on('error', () => undefined);
  try {
    await once(call, 'data');
    return undefined;
  } catch (error) {
    return error;
  } finally {
    call.cancel();
  }
}
