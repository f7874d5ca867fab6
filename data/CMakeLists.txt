ds2p_add_folder(ds2p_internal . rows storage)
