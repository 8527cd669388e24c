/**
 * Set by the bundler. The page is bundled twice, so that one without waits or spans carries none of
 * latency/. Modules there must therefore do nothing merely by being imported.
 */
declare const WITH_LATENCY: boolean;
