const COLOURS = { red: 31, green: 32, yellow: 33, bold: 1 };

/** Output that redraws in place on a terminal, and elsewhere is plain lines: one for each line that changes. */
export class Screen {
  private shown: string[] = [];

  constructor(
    private readonly stream: NodeJS.WritableStream,
    readonly isLive: boolean,
    private readonly hasColour: boolean,
  ) {}

  paint(colour: keyof typeof COLOURS, text: string): string {
    return this.hasColour && text ? `\u001b[${COLOURS[colour]}m${text}\u001b[0m` : text;
  }

  /** Writes a line that stays, below the last picture. */
  say(line = ''): void {
    this.shown = [];
    this.stream.write(`${line}\n`);
  }

  /** Replaces the picture. */
  draw(lines: readonly string[]): void {
    if (lines.join('\n') === this.shown.join('\n')) return;
    if (this.isLive) {
      const back = this.shown.length > 0 ? `\u001b[${this.shown.length}A` : '';
      // Wrapping is off while drawing, since a wrapped line would put the count of rows out.
      this.stream.write(`${back}\u001b[J\u001b[?7l${lines.map((line) => `${line}\n`).join('')}\u001b[?7h`);
    } else {
      for (const line of lines) if (!this.shown.includes(line)) this.stream.write(`${line}\n`);
    }
    this.shown = [...lines];
  }
}
