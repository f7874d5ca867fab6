ds2p_add_folder(ds2p_app . config files paper runs sweep)
