ds2p_add_folder(ds2p)
add_subdirectory(cpu)
