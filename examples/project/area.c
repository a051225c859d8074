/* A program without a C runtime, so that clang-cl and lld-link can build it without Microsoft's SDK. */
struct size {
    int width, height;
};

int area(const struct size *size) {
    int product = size->width * size->height;
    return product;
}

int start(void) {
    struct size window = {640, 480};
    return area(&window) != 307200;
}
