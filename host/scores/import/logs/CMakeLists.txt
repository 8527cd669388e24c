flame_directory(NO_UNITY USES common::base host::scores::model host::support fmt::fmt)
