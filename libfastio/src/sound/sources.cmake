# WAV files, resampling, spectrograms and speech features.
file(GLOB FASTIO_SOUND_SOURCES CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(fastio PRIVATE ${FASTIO_SOUND_SOURCES})
if(NOT MSVC)
  # The loops rely on being vectorised, as those for images do.
  set_source_files_properties(${FASTIO_SOUND_SOURCES} PROPERTIES
    COMPILE_OPTIONS "${image_options};-fno-math-errno")
  target_link_libraries(fastio PRIVATE m)
endif()

if(FASTIO_TESTS)
  add_executable(test_sound tests/test_sound.c)
  target_include_directories(test_sound PRIVATE private)
  target_link_libraries(test_sound PRIVATE fastio $<$<NOT:$<BOOL:${MSVC}>>:m>)
  add_test(NAME sound COMMAND test_sound)
endif()
