from reidlib.methods.index.gallery import EncodedGallery as EncodedGallery
