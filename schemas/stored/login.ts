import { z } from 'zod';

/** A kubeconfig that Slipway has issued. It holds nothing with which to log in. */
export const login = z.object({
  version: z.literal(1),
  id: z.string(),
  user: z.string(),
  groups: z.array(z.string()),
  role: z.string().optional(),
  /** The role holds there alone. */
  namespace: z.string().optional(),
  /** Who asked for it. */
  by: z.string(),
  issuedAt: z.string(),
  expiresAt: z.string(),
  /** The fingerprint of the CA that signed its certificate. */
  ca: z.string(),
  revoked: z.object({ by: z.string(), at: z.string() }).optional(),
});

export type Login = z.infer<typeof login>;
