export function isStoreId(text: string): boolean {
  return /^[a-z\d][a-z\d-]{0,199}$/i.test(text);
}

export function parseStoreId(text: string): string {
  if (isStoreId(text)) return text;
  throw new Error('expected up to 200 letters, digits and hyphens, such as store-0042');
}
