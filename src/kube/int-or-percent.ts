/** A number, or a share of the total such as `25%`. */
export function resolveShare(value: number | string, total: number, round: 'up' | 'down'): number {
  if (typeof value === 'number') return value;
  const exact = (Number.parseInt(value, 10) * total) / 100;
  return round === 'up' ? Math.ceil(exact) : Math.floor(exact);
}

export function resolveFloor(floor: number | string, total: number): number {
  return floor === 'Majority' ? Math.floor(total / 2) + 1 : resolveShare(floor, total, 'up');
}
