export interface NlbId {
  readonly arn: string;
  readonly region: string;
  readonly name: string;
}

const ARN =
  /^arn:aws[a-z-]*:elasticloadbalancing:([a-z\d-]{1,32}):\d{12}:loadbalancer\/(net|app|gwy)\/([a-zA-Z\d-]{1,32})\/[a-z\d]{1,32}$/;

export function parseNlbId(arn: string): NlbId {
  const [, region, type, name] = ARN.exec(arn) ?? [];
  if (region === undefined || name === undefined) {
    throw new Error('expected arn:aws:elasticloadbalancing:REGION:ACCOUNT:loadbalancer/net/NAME/ID');
  }
  if (type !== 'net') throw new Error('expected the ARN of a Network Load Balancer, which has /net/ in it');
  return { arn, region, name };
}
