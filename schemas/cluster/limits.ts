/** Bounds on a cluster file. docs/cluster-file.md states them. */
export const LIMITS = {
  fileBytes: 1024 * 1024,
  /** As the YAML lexer counts them: about 30 for a host written on one line. */
  tokens: 200_000,
  aliases: 20_000,
  depth: 32,
  /** Of one name, path or argument. */
  textLength: 4096,
  /** Keys and values, counting what an alias stands for each time it is used. */
  values: 100_000,
  /** Their text, counted the same way. Temporal takes no larger payload. */
  characters: 2 * 1024 * 1024,
  /** As many as Kubernetes supports. No other list or mapping may be longer. */
  hosts: 5000,
} as const;
