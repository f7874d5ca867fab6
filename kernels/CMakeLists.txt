ds2p_add_folder(ds2p . gpu)
add_subdirectory(cpu)
add_subdirectory(cuda)
