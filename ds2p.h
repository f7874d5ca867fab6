/// The whole library. A file that needs no module compiles faster with just the headers that it uses.
#pragma once

#include <ds2p/algorithms/coders.h>
#include <ds2p/analysis/diagnosis.h>
#include <ds2p/core/recovery.h>
#include <ds2p/data/checkpoint_file.h>
#include <ds2p/data/generator.h>
#include <ds2p/data/model_file.h>
#include <ds2p/imaging/restore.h>
#include <ds2p/kernels/unroll.h>
#include <ds2p/models/autoencoder.h>
#include <ds2p/models/sparse_model.h>
#include <ds2p/report/report.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/learn.h>
#include <ds2p/training/run.h>
