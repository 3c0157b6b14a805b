/** A promise that the test resolves: code waits at `passed` until the test calls `open`. */
export function gate() {
  let open!: (value?: unknown) => void;
  const passed = new Promise((resolve) => (open = resolve));
  return { open, passed };
}
