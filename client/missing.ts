import { ScheduleNotFoundError, WorkflowNotFoundError } from '@temporalio/client';

/** Gives undefined where Temporal does not have the workflow or the schedule. */
export function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (error instanceof WorkflowNotFoundError || error instanceof ScheduleNotFoundError) return undefined;
    throw error;
  });
}
