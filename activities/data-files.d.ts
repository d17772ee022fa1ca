/** The build turns a YAML file into its data. */
declare module "*.yaml" {
  const data: unknown;
  export default data;
}

/** And a style sheet into its text. */
declare module "*.css" {
  const text: string;
  export default text;
}
