import { type Span, tracer } from '#libs/service';

/** The span from a round's arrival to its confirmation. An allocator that traces sends a traceparent as the round. */
export class RoundSpan {
  private round = '';
  private span: Span | undefined;

  start(round: string): void {
    if (round === '' || round === this.round) return;
    // Only the latest round is confirmed.
    this.span?.end('ROUND_REPLACED');
    this.round = round;
    this.span = tracer?.start('router confirm', { causes: [round] });
  }

  /** Hands over the span, for the caller to end, if this is the first confirmation of its round. */
  take(round: string | undefined): Span | undefined {
    if (round !== this.round) return undefined;
    const { span } = this;
    this.span = undefined;
    return span;
  }
}
