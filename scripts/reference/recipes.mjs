import { Document, visit } from 'yaml';
import { questionsOf, RECIPES } from '../../dist/adopt/recipes.js';

/** As a user would write it by hand. */
export function exampleOf(recipe) {
  const { names, example, evidence, zoneLabel, roles = [], ports } = recipe;
  const matchLabels = example ?? { 'app.kubernetes.io/name': names[0] };
  const name = Object.values(matchLabels)[0];
  const questions = questionsOf({ recipe, httpGet: ports && { port: ports[0], ...recipe.httpGet } });
  const budget = (suffix, labels, more) => ({
    apiVersion: 'zonewarden.io/v1',
    kind: 'ZoneDisruptionBudget',
    metadata: { name: name + suffix },
    spec: { selector: { matchLabels: labels }, maxUnavailable: evidence || zoneLabel ? '100%' : 1, zoneLabel, ...more },
  });
  return [
    budget('', matchLabels, !roles.some(({ isAsked }) => isAsked) && questions),
    ...roles.map((role) => budget(`-${role.name}`, { ...matchLabels, ...role.matchLabels }, role.isAsked && questions)),
  ];
}

function yamlOf(budget) {
  const document = new Document(budget, { aliasDuplicateObjects: false });
  visit(document, {
    Pair(_key, { key, value }) {
      if (['metadata', 'matchLabels', 'httpGet', 'expect', 'labels', 'groupBy'].includes(key.value)) value.flow = true;
    },
  });
  return document.toString({ lineWidth: 0, singleQuote: true });
}

export function recipesPage() {
  return [
    '# Recipes',
    "`zonewarden adopt` prints these budgets with your own names and ports. It knows a system by its pods' labels, image and ports. Follow [the safe order](adopting.md#the-safe-order) before you remove a PodDisruptionBudget (PDB).",
    "Each keeps [a majority](budgets.md#the-floor) of the pods. One that is marked as not run comes from the project's docs and source, so try it first with `enforcement: Warn`.",
    ...RECIPES.flatMap((recipe) => [
      `## ${recipe.system}`,
      recipe.run ? `Run with ${recipe.run}, drained under load.` : 'Not run.',
      `\`\`\`yaml\n${exampleOf(recipe).map(yamlOf).join('---\n')}\`\`\``,
      [
        ...(recipe.unlock && !recipe.httpGet && !recipe.lockedBy ? [`First, ${recipe.unlock}.`] : []),
        ...recipe.notes,
        ...(recipe.removal ? [`To keep its PDB from coming back, ${recipe.removal}.`] : []),
      ]
        .map((note) => `- ${note}`)
        .join('\n'),
    ]),
  ];
}
