// AWS's query protocol: a form in, XML out.

/** `Targets.member.1.Id=…` becomes `{ Targets: [{ Id }] }`. */
export function fromForm(body: string) {
  const root = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const steps = name
      .split('.')
      .filter((step) => step !== 'member')
      .map((step) => (/^\d+$/.test(step) ? Number(step) - 1 : step));
    const parent = steps
      .slice(0, -1)
      .reduce((at, step, i) => (at[step] ??= typeof steps[i + 1] === 'number' ? [] : {}), root);
    parent[steps.at(-1)] = value;
  }
  return root;
}

export function toXml(value): string {
  if (Array.isArray(value)) return value.map((member) => toXml({ member })).join('');
  if (typeof value !== 'object')
    return String(value).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return fields.map(([name, field]) => `<${name}>${toXml(field)}</${name}>`).join('');
}
