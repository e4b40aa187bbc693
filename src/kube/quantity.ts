const QUANTITY = /^\+?(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const MOST_CHARACTERS = 64;
const BINARY_PREFIXES = 'KMGTPE';
const EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A Kubernetes quantity in whole bytes, rounded up as the kubelet does. `undefined` if it is not one. */
export function bytesOf(quantity: string): bigint | undefined {
  return scaled(quantity, 0);
}

/** In thousandths, so that CPUs add up exactly. 0 if it is not a quantity. */
export function millisOf(quantity: string | number | undefined): number {
  return Number(scaled(`${quantity}`, 3) ?? 0);
}

function scaled(quantity: string, places: number): bigint | undefined {
  const match = quantity.length <= MOST_CHARACTERS ? QUANTITY.exec(quantity) : null;
  if (!match) return undefined;
  const [, whole = '', fraction = '', binary, decimal = '', exponent = '0'] = match;
  const digits = BigInt(whole + fraction) * (binary ? 1024n ** BigInt(BINARY_PREFIXES.indexOf(binary) + 1) : 1n);
  const power = (EXPONENTS[decimal] ?? Number(exponent)) - fraction.length + places;
  const scale = 10n ** BigInt(Math.abs(power));
  return power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
}
