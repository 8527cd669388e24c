flame_directory(USES agent::os agent::perf agent::record::stacks agent::symbols agent::target
                    common::base proto)
