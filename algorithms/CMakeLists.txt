ds2p_add_folder(ds2p_internal . alternation coding neural search starts updates)
