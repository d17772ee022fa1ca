/** The build turns a YAML file into its data. */
declare module "*.yaml" {
  const data: unknown;
  export default data;
}
