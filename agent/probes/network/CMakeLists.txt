target_sources(flame_probes PRIVATE family.cc)
