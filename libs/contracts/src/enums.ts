/** `JOIN_STATE_NOT_JOINED` with the prefix `JOIN_STATE_` gives `NotJoined`. */
export function formatEnum(value: string, prefix: string): string {
  const words = value.replace(prefix, '').toLowerCase().split('_');
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
}
