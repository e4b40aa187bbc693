export interface Place {
  file: string;
  line?: number;
}

export function describePlace({ file, line }: Place): string {
  return line === undefined ? file : `${file}:${line}`;
}

/** Input that cannot be read. The other files are still checked. */
export class InputError extends Error {
  constructor(
    readonly place: Place,
    message: string,
  ) {
    super(message);
  }
}
