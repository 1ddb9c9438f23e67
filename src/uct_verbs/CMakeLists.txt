ucxft_layer(ucxft_verbs ucxft_common PkgConfig::UCXFT_VERBS)
file(GLOB sources CONFIGURE_DEPENDS rc/*.cc plain/*.cc)
target_sources(ucxft_verbs PRIVATE ${sources})
