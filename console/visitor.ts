import type { HttpBindings } from '@hono/node-server';
import type { Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { SlipwayError } from '../schemas/failure.js';

export interface Visitor {
  /** As the run's history will have it. */
  name: string;
  role: 'viewer' | 'operator';
  canSignOut: boolean;
}

export interface Env {
  Bindings: HttpBindings;
  Variables: { visitor: Visitor; base: string };
}

/** One way of letting people in. */
export interface Door {
  /** What every page's path begins with. */
  base: string;
  /** Adds what stands before the pages: it sets `visitor`, or refuses. */
  guard(app: Hono<Env>): void;
}

export class Refusal extends SlipwayError {
  constructor(
    readonly status: ContentfulStatusCode,
    message: string,
  ) {
    super(message);
  }
}
