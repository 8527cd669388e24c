flame_directory(USES common::arch common::base host::render host::scores::model host::support
  host::viewer fmt::fmt)
