/**
 * Set by the bundler. The page is bundled twice, so that one of samples alone carries none of
 * latency/ and memory/. Modules there must therefore do nothing merely by being imported.
 */
declare const WITH_LATENCY: boolean;
declare const WITH_MEMORY: boolean;
