export function median(samples: number[]) {
  return samples.toSorted((left, right) => left - right)[Math.floor(samples.length / 2)];
}

export async function timed(work: () => Promise<unknown>) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Takes the contenders in turn, round after round, so that drift hits them alike. Gives each one's median. */
export async function compare(contenders: Record<string, () => Promise<number>>, rounds: number, warmUps = 2) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -warmUps; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) {
      const sample = await measure();
      if (round >= 0) samples[name].push(sample);
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

export function report(title: string, lines: string[]) {
  process.stdout.write(`\n${title}\n${lines.map((line) => `  ${line}\n`).join('')}`);
}

/** Prints each time beside its ratio to the base, and gives the ratios. */
export function reportRatios(title: string, milliseconds: Record<string, number>, base: string) {
  const ratios = Object.fromEntries(
    Object.entries(milliseconds).map(([name, value]) => [name, value / milliseconds[base]]),
  );
  const line = (name: string) =>
    `${name.padEnd(22)}${ratios[name].toFixed(2).padStart(7)}x ${milliseconds[name].toFixed(1).padStart(10)} ms`;
  report(title, Object.keys(ratios).map(line));
  return ratios;
}
