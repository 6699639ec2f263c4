/** Each value once, where it first stands. Values are the same if their JSON is. */
export const distinct = <Value>(values: Value[]): Value[] => [
  ...new Map(values.map((value) => [JSON.stringify(value), value])).values(),
];
