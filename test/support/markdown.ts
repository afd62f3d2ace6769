const FENCED = /^([ \t]*)(`{3,}|~{3,})([^\n`]*)\n([\s\S]*?)^[ \t]*\2[`~]*[ \t]*$/gm;
const SCRIPT_LANGUAGE = /^([cm]?[jt]sx?|javascript|typescript|node)\b/i;
const BACKENDS = ['redis', 'postgres', 'kestrel'];

const clean = (markdown) => markdown.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');

/** Each fenced block, with the line number of its fence. */
export function blocksOf(markdown) {
  const page = clean(markdown);
  return [...page.matchAll(FENCED)].map(({ 1: indent, 3: fence, 4: code, index }) => ({
    line: page.slice(0, index).split('\n').length,
    fence: fence.trim(),
    code: code.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
  }));
}

/**
 * What to do with a block: `run` it, run it as a `test`, write it as a `file` beside the others, or leave it as `text`.
 * Throws for code that would otherwise go unchecked.
 */
export function classify(fence) {
  const [language, ...words] = fence.split(/\s+/);
  const file = words.map((word) => /^file=((?:[\w-]+\/)*[\w-][\w.-]*)$/.exec(word)?.[1]).find(Boolean);
  if (!SCRIPT_LANGUAGE.test(language)) return file ? { use: 'file', file } : { use: 'text' };
  const backend = words.find((word) => BACKENDS.includes(word));
  const understood = [file, backend].filter(Boolean).length === words.length;
  if (language !== 'ts' || !understood || (file && !file.endsWith('.ts'))) {
    throw new Error(
      `Cannot check a "${fence}" block. Write "ts", then ${BACKENDS.join(', ')} or file=name.ts if needed`,
    );
  }
  const use = !file ? 'run' : file.endsWith('.test.ts') ? 'test' : 'file';
  return { use, file, backend: backend ?? 'memory' };
}

/** The targets of the links and images that stay inside the project. */
export function relativeLinksOf(markdown) {
  const prose = clean(markdown)
    .replace(FENCED, '')
    .replace(/`[^`\n]*`/g, '');
  const links = prose.matchAll(/\]\(<?([^\s)>]+)|^\[[^\]^]+\]:\s+(\S+)|\b(?:href|src|srcset)="([^"]+)"/gm);
  return [...links].map((match) => match.slice(1).find(Boolean)).filter((target) => !/^[a-z][\w+.-]*:/i.test(target));
}

/** The anchors of a page's headings, as GitHub makes them. */
export function anchorsOf(markdown) {
  const anchors = new Set();
  const headings = clean(markdown)
    .replace(FENCED, '')
    .matchAll(/^#{1,6} +(.+?) *$/gm);
  for (const [, heading] of headings) {
    const words = heading.replace(/\]\([^)]*\)/g, '').toLowerCase();
    const slug = words.replace(/[^\p{L}\p{N} _-]/gu, '').replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}
