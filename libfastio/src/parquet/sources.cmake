# Parquet's metadata, pages and snappy blocks.
file(GLOB FASTIO_PARQUET_SOURCES CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(fastio PRIVATE ${FASTIO_PARQUET_SOURCES})
