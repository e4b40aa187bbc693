// Writes the chart's CRDs and the manual's reference from the source.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from './reference/files.mjs';

for (const [path, text] of generatedFiles()) writeFileSync(path, text);
