export interface Flags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  release?: string;
  output?: "json" | "wide";
}
