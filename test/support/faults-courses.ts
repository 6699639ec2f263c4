// Defines one file's tests of day-two work. Each starts from the cluster that the last one left.
import { LONG } from './cluster.js';
import { Cases } from './faults-cases.js';
import { type Change, Course } from './faults-course.js';
import { describeBlow, draw, type Leg } from './faults-draw.js';
import { Site } from './faults-site.js';

export class Courses {
  private readonly cases: Cases<Site>;

  constructor(labName: string, ...spares: string[]) {
    this.cases = new Cases(labName, Site.up, (site) => site.prepare(...spares));
  }

  /** `begin` brings the site to where the change starts, wherever it is, and describes the change. */
  define(title: string, legs: Leg[], begin: (site: Site) => Promise<Change>): void {
    const blows = draw(title, legs);
    this.cases.define(
      `${title} gets through ${blows.map(describeBlow).join(', ')}`,
      blows.length,
      async (site) => new Course(site, await begin(site)).run(blows),
      2 * LONG,
    );
  }
}

export async function resetting(site: Site): Promise<Change> {
  await site.reach();
  return { command: ['reset'], wanted: site.factsOfNothing(), unfinished: 'reset' };
}
