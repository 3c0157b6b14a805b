/** Why a source is down. Do not rename these: users see them in gRPC replies and in the `reason` label. */
export type FailureReason =
  | 'ADDRESS_NOT_ALLOWED'
  | 'BAD_CREDENTIALS_FILE'
  | 'BAD_STATUS'
  | 'BODY_SIZE_LIMIT'
  | 'BROKEN_BODY'
  | 'CREDENTIALS_LOCKED'
  | 'DNS_ERROR'
  | 'LABEL_LIMIT'
  | 'LABEL_NAME_LENGTH_LIMIT'
  | 'LABEL_VALUE_LENGTH_LIMIT'
  | 'LOOP'
  | 'MEMORY_LIMIT'
  | 'PARSE_ERROR'
  | 'SAMPLE_LIMIT'
  | 'TIMEOUT'
  | 'UNREACHABLE';

/** One scrape of one source failed. The message is shown to users. */
export class ScrapeFailure extends Error {
  override readonly name = 'ScrapeFailure';

  constructor(
    readonly reason: FailureReason,
    message: string,
  ) {
    super(message);
  }
}

export function malformed(message: string): ScrapeFailure {
  return new ScrapeFailure('PARSE_ERROR', message);
}
