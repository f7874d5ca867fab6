ds2p_add_folder(ds2p_internal . learning linalg runtime storage text)
