export { JSON_SCHEMA } from '../workers/paths.js';
