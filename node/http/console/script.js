// Just enough T-SQL lexing to colour a script, and to find its GO lines and USE statements.

/** @typedef {{kind: "comment" | "string" | "name" | "go" | "keyword" | "literal" | "plain", text: string}} Token */
/** @typedef {{sql: string, firstLine: number, times: number, usedDatabase?: string}} Batch */

const KEYWORDS = new Set(
  `ALTER AND AS BEGIN BY CASE CAST CATCH COMMIT CONTRACT CONVERSATION CREATE DATABASE DECLARE DELETE DIALOG DISTINCT
  DROP ELSE END EXEC EXISTS FROM GRANT GROUP HAVING IF IN INSERT INTO IS JOIN LEFT LIKE MESSAGE NOT NULL OFF ON OR ORDER
  PRINT PROCEDURE QUEUE RECEIVE RETURN ROLLBACK ROUTE SELECT SEND SERVICE SET TABLE THEN TIMEOUT TO TOP TRANSACTION TRY
  TYPE UNION UPDATE USE VALUES WAITFOR WHEN WHERE WHILE WITH`.split(/\s+/),
);

/** @type {[Token["kind"], RegExp][]} */
const PATTERNS = [
  ["go", /^[ \t]*GO(?:[ \t]+\d+)?[ \t]*(?:--.*)?$/imy],
  ["comment", /--.*/y],
  ["string", /N?'(?:[^']|'')*'?/iy],
  ["name", /\[(?:[^\]]|\]\])*\]?|"(?:[^"]|"")*"?/y],
  ["literal", /\d[\w.]*/y],
  ["name", /[\p{L}_@#][\p{L}\p{N}_@#$]*/uy],
  ["plain", /[ \t]+|./suy],
];

/**
 * Block comments nest, which no pattern can follow.
 * @param {string} script
 * @param {number} start
 */
function blockCommentAt(script, start) {
  let depth = 0;
  for (const mark of script.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return script.slice(start, start + mark.index + 2);
  }
  return script.slice(start);
}

/**
 * @param {string} script
 * @param {number} start
 * @returns {Token}
 */
function tokenAt(script, start) {
  if (script.startsWith("/*", start)) return { kind: "comment", text: blockCommentAt(script, start) };
  for (const [kind, pattern] of PATTERNS) {
    pattern.lastIndex = start;
    const text = pattern.exec(script)?.[0];
    if (text) return { kind: KEYWORDS.has(text.toUpperCase()) ? "keyword" : kind, text };
  }
  return { kind: "plain", text: script.slice(start) };
}

/** @param {string} script */
export function* tokensOf(script) {
  for (let start = 0; start < script.length; ) {
    const token = tokenAt(script, start);
    start += token.text.length;
    yield token;
  }
}

/** @param {string} name */
function unquoted(name) {
  if (name.startsWith("[")) return name.slice(1, -1).replaceAll("]]", "]");
  return name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name;
}

/**
 * @param {string} script
 * @param {number} firstLine
 */
export function batchesOf(script, firstLine) {
  /** @type {Batch[]} */
  const batches = [{ sql: "", firstLine, times: 1 }];
  let previousWord = "";
  for (const { kind, text } of tokensOf(script)) {
    const batch = batches[batches.length - 1];
    if (kind === "go") {
      batch.times = Number(/GO\s+(\d+)/i.exec(text.split("--")[0])?.[1] ?? 1);
      batches.push({ sql: "", firstLine: batch.firstLine + batch.sql.split("\n").length - 1, times: 1 });
      continue;
    }
    batch.sql += text;
    if (kind === "comment" || !text.trim()) continue;
    if (previousWord === "USE") batch.usedDatabase = unquoted(text);
    previousWord = text.toUpperCase();
  }
  return batches.filter(({ sql }) => sql.trim());
}
