// `#libs/manifests/names` and `#libs/manifests/selectors` can be imported alone, and load neither YAML nor zod.
export { bundleManifests } from './bundle.js';
export { checkValue } from './issues.js';
export { Document } from './document.js';
export * from './files.js';
export * from './http-client.js';
export { lenient } from './lenient.js';
export { Manifest } from './manifest.js';
export * from './names.js';
export { parseDocuments, parseManifests, parseManifestsAsync } from './parse.js';
export * from './port-pool.js';
export { checkEach, checkEachYielding, formatPath, ManifestError, type Problem } from './problems.js';
export * from './selectors.js';
