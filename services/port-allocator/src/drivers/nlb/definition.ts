import { integerFrom, parseText, setting, type SettingsOf, toggle } from '#libs/service';
import { parseEndpoint } from '../cloud/endpoint.js';
import { defineDriver } from '../definition.js';

const SETTINGS = {
  nlbDefaultCredentials: toggle({
    description:
      "Call AWS with the credentials that its SDK finds, such as a pod's IAM role. Without this or a key, AWS is never called.",
  }),
  nlbAccessKeyId: setting({
    description: 'The access key ID for AWS NLB.',
    placeholder: 'ID',
    parse: parseText,
    variables: ['AWS_ACCESS_KEY_ID'],
  }),
  nlbSecretAccessKey: setting({
    description: 'The secret access key for AWS NLB.',
    placeholder: 'KEY',
    parse: (text) => text.trim(),
    // BCS's name. The SDK's own is not read, or any shell with AWS credentials would turn the driver on.
    variables: ['AWS_ACCESS_KEY'],
    secret: true,
  }),
  nlbEndpoint: setting({
    description: "The address of the Elastic Load Balancing API, in place of the SDK's.",
    placeholder: 'URL',
    parse: parseEndpoint,
  }),
  nlbReadRate: setting({
    description: 'The most reads a second from the Elastic Load Balancing API, in each region.',
    placeholder: 'CALLS',
    parse: integerFrom(1, 10_000),
    default: '10',
  }),
  nlbWriteRate: setting({
    description: 'The most writes a second to the Elastic Load Balancing API, in each region.',
    placeholder: 'CALLS',
    parse: integerFrom(1, 10_000),
    default: '3',
    variables: ['AWS_RATELIMIT_QPS'],
  }),
};

export type NlbSettings = SettingsOf<typeof SETTINGS>;

export const nlbDriver = defineDriver({
  name: 'nlb',
  idForm: "an NLB's ARN",
  owns: (id) => /^arn:/i.test(id),
  settings: SETTINGS,
  async start({ context, changed }) {
    const { NlbDriver } = await import('./nlb-driver.js');
    return { driver: new NlbDriver(context, changed) };
  },
});
