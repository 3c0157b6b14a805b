import { integerFrom, parseText, setting, type SettingsOf, toggle } from '#libs/service';
import { parseEndpoint } from '../cloud/endpoint.js';

export const nlbSettings = {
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
    // This is the name that BCS reads. The SDK's own variable is ignored, because any shell with AWS credentials
    // would otherwise turn the driver on.
    variables: ['AWS_ACCESS_KEY'],
    secret: true,
  }),
  nlbEndpoint: setting({
    description: "The address of the Elastic Load Balancing API, in place of the SDK's.",
    placeholder: 'URL',
    parse: parseEndpoint,
  }),
  nlbReadRate: setting({
    description:
      'The most reads a second from the Elastic Load Balancing API, in each region. AWS allows an account 10.',
    placeholder: 'CALLS',
    parse: integerFrom(1, 10_000),
    default: '5',
  }),
  nlbWriteRate: setting({
    description: 'The most writes a second to the Elastic Load Balancing API, in each region.',
    placeholder: 'CALLS',
    parse: integerFrom(1, 10_000),
    default: '3',
    variables: ['AWS_RATELIMIT_QPS'],
  }),
};

export type NlbSettings = SettingsOf<typeof nlbSettings>;
